"""The wire formats of TF Serving: gRPC, REST and tensors."""
