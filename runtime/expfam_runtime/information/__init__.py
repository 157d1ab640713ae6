"""What one member says of t(x) and of its own parameters: moments, information and bounds."""
