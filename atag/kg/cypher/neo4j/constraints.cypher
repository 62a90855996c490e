SHOW CONSTRAINTS YIELD labelsOrTypes, properties
WHERE properties = ['atag_key']
RETURN labelsOrTypes[0] AS label
