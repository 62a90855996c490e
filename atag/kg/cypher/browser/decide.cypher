// Only ATAG checks a decision, so this files a request, and gives the answer when it is run again.
WITH {graph: $graph, verb: '<Verb>', abnormality: <Abnormality>, attribute: <Attribute>,
      other: <Other>, who: $who, why: asked.why} AS fields
WITH fields, [key IN ['graph', 'verb', 'abnormality', 'attribute', 'other', 'who', 'why'] | fields[key]] AS request,
     trim(fields.why) IN ['', '...'] AS unexplained, 'd' + left(replace(randomUUID(), '-', ''), 10) AS id
OPTIONAL MATCH (filed:Decision {workspace: $workspace, request: request})
FOREACH (_ IN CASE WHEN filed IS NULL AND NOT unexplained THEN [1] ELSE [] END |
  CREATE (new:Decision {atag_key: $workspace + '/decisions/' + id, workspace: $workspace, id: id,
                        request: request, made_at: toString(datetime())})
  SET new += fields)
FOREACH (_ IN CASE WHEN filed.state IN ['refused', 'undone'] THEN [1] ELSE [] END | REMOVE filed.request)
WITH *, coalesce(filed, fields) AS d
WITH *, d.verb + ' ' + d.abnormality + CASE d.attribute WHEN '' THEN '' ELSE '/' + d.attribute END
     + CASE WHEN d.other = '' OR d.verb = 'undo' THEN '' WHEN d.verb = 'merge' THEN ' into '
            WHEN d.verb = 'remap' THEN ' to ' ELSE ' -- ' END + d.other AS what
RETURN CASE
  WHEN unexplained THEN 'Nothing was recorded: say why.'
  WHEN filed.state = 'refused' THEN 'Refused: ' + what + '. ' + filed.refusal
  WHEN filed.state = 'undone' THEN 'Undone since: ' + what + '. Run this again to decide anew.'
  WHEN filed.state = 'in force' THEN 'In force: ' + what + '.'
  ELSE 'Pending: ' + what + '. ATAG has yet to check it. Run this again for the answer.'
END AS outcome, d.graph AS graph, d.who AS who, d.why AS why,
CASE WHEN NOT unexplained THEN coalesce(filed.id, id) END AS id
