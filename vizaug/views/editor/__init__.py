"""The recipe editor, which is generated from the transforms' declarations."""
