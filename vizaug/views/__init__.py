"""A visitor's workspace, and each page as a function from it to widgets. Plain Python: no Streamlit."""
