MATCH (row:<Label>) RETURN row.*
