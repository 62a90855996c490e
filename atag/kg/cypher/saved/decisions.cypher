// Decisions so far
// Who decided what, when and why, the newest first. ATAG undoes one that it cannot apply, and says why.
MATCH (d:Decision {workspace: $workspace, graph: $graph})
RETURN d.id AS id,
       CASE WHEN d.position IS NULL THEN 'pending' WHEN d.verb = 'undo' THEN ''
            WHEN d.standing THEN 'in force' ELSE 'undone' END AS state,
       d.verb AS verb, d.abnormality AS abnormality, d.attribute AS attribute, d.other AS other,
       d.who AS who, d.made_at AS made_at, d.why AS why
ORDER BY made_at DESC, d.position DESC
