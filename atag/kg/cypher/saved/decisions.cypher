// Decisions so far
// Who decided what, when and why, the newest first. One that was refused has the cause.
MATCH (d:Decision {workspace: $workspace, graph: $graph})
WITH d, coalesce(d.state, 'pending') AS state
RETURN d.id AS id, state, d.verb AS verb, d.abnormality AS abnormality, d.attribute AS attribute,
       d.other AS other, d.who AS who, d.made_at AS made_at, d.why AS why, d.refusal AS refusal
ORDER BY made_at DESC, id
