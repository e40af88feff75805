"""The report as a page, with two sources: one file that opens offline, and a local server.

Both are made of the same parts: `model.py` for the figures at a threshold, and `cards.py` for
examples. `stored.py` asks them in advance for every stop of the slider, and `live.py` on request.
The templates, the style and the script are in page/, and page/script/types.js describes the data.
"""
