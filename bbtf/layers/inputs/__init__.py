"""The layers that turn a model's raw inputs into numbers, one module for each kind of column."""
