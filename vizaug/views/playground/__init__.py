"""The Playground: tune a recipe and see what it does to a picture and its labels."""
