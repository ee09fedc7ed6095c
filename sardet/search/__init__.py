"""Search a scene: plan windows, screen them, run the engine, merge seams and measure."""
