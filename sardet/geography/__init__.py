"""The world around a scene: coastlines, areas of interest and the area searched."""
