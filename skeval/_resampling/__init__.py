"""What is drawn, and the engine that runs it in batches through joblib."""
