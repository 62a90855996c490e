MATCH (stamp:Stamp {atag_key: $key}) RETURN stamp.value AS value
