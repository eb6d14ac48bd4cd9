"""The Lessons page: a question, its pictures, and under them the controls, a plot and the code."""

import streamlit as st

from vizaug.ui.regions import region

with st.container(key="lesson", gap="xsmall"):
    region("toolbar")
    region("question")
    region("panels")
    with st.container(key="lesson-foot"):
        region("controls")
        region("plot")
        region("code")
