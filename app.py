"""The app: `streamlit run app.py`."""

from vizaug.ui import main

if __name__ == "__main__":  # outside Linux, each of the audit's loader workers imports this file
    main()
