WITH [name IN <Needed> WHERE NOT name IN COLLECT {
       MATCH <Known>
     }] AS unknown,
     'd' + left(replace(randomUUID(), '-', ''), 10) AS id
WITH id, CASE WHEN unknown <> [] THEN 'the graph ' + $graph + ' has no <Kind> ' + unknown[0]
              WHEN trim($why) IN ['', '...'] THEN 'say why' END AS fault
FOREACH (_ IN CASE WHEN fault IS NULL THEN [1] ELSE [] END |
  CREATE (:Decision {
    atag_key: $workspace + '/decisions/' + id, workspace: $workspace, id: id, graph: $graph,
    verb: '<Verb>', abnormality: <Abnormality>, attribute: <Attribute>, other: <Other>,
    who: $who, made_at: toString(datetime()), why: $why}))
RETURN coalesce('Nothing was recorded: ' + fault + '.', 'Recorded as ' + id + '.') AS outcome
