"""What Lightning trains: the 1000-d head and fine-tuned backbones."""
