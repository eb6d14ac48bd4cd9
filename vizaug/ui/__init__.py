"""The Streamlit pieces that the files in `pages/` share."""
