"""The LRMSNet detector. It imports no geospatial package, so it trains on a bare GPU host."""
