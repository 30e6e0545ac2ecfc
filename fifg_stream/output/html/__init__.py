"""The HTML pages. Each is one file that works offline.

The Python modules work out the values and the charts' geometry. The Jinja2 templates beside them hold the markup and
the fixed sentences: `page.html` is the frame, `report.html` and `granules.html` list each page's sections, and
`sections.html` and `charts.html` have the macros that draw them.
"""
