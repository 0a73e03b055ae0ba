"""scikit-learn classes and model files. Import the classes from `sslm`; this module stays light."""
