"""The contracts that every room shares. No I/O."""
