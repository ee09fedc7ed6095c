"""Write results: vector files, their QGIS styles, and the review page."""
