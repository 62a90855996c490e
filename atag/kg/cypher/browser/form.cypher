WITH <Blanks> AS typed
WITH CASE WHEN all(key IN keys(typed) WHERE typed[key] = '') THEN <Parameters> ELSE typed END AS asked
