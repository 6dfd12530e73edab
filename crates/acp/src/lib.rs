//! A typed Agent Client Protocol v1 client that owns the agent's process tree
