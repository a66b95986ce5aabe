"""The models that EM trains. Training and serving both run these loops."""
