"""What a sample of messages says about how learning from them will go."""
