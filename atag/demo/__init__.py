"""The whole pipeline on synthetic studies, whose findings are known."""
