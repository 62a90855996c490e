CREATE NODE TABLE Stamp(atag_key STRING PRIMARY KEY, workspace STRING, value STRING);
CREATE NODE TABLE Concept(
  atag_key STRING PRIMARY KEY, workspace STRING, id STRING, name STRING, synonyms STRING[],
  definition STRING, obsolete BOOLEAN, local BOOLEAN);
CREATE NODE TABLE Graph(
  atag_key STRING PRIMARY KEY, workspace STRING, name STRING, all_splits BOOLEAN);
CREATE NODE TABLE Abnormality(
  atag_key STRING PRIMARY KEY, workspace STRING, graph STRING, position INT64, name STRING,
  concept STRING, count INT64, uncertain INT64, includes STRING[]);
CREATE NODE TABLE Attribute(
  atag_key STRING PRIMARY KEY, workspace STRING, graph STRING, abnormality STRING, position INT64,
  name STRING, concept STRING, type STRING, count INT64, includes STRING[]);
CREATE NODE TABLE Decision(
  atag_key STRING PRIMARY KEY, workspace STRING, id STRING, graph STRING, verb STRING,
  abnormality STRING, attribute STRING, other STRING, who STRING, made_at STRING, why STRING,
  position INT64, standing BOOLEAN, state STRING, refusal STRING);
CREATE REL TABLE IS_A(FROM Concept TO Concept, workspace STRING);
CREATE REL TABLE RELATED_TO(FROM Concept TO Concept, workspace STRING, name STRING);
CREATE REL TABLE HAS_ATTRIBUTE(FROM Abnormality TO Attribute, workspace STRING, count INT64);
CREATE REL TABLE LINKED_TO(
  FROM Abnormality TO Abnormality, FROM Attribute TO Attribute,
  workspace STRING, position INT64, reasons STRING[], count INT64);
CREATE REL TABLE MEANS(FROM Abnormality TO Concept, FROM Attribute TO Concept, workspace STRING);
