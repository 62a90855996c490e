"""What a cohort can ask besides findings: advice, dates and what is new."""
