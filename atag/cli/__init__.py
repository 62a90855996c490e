"""The two programs. Commands import what they call when they run, so that help is quick."""
