//! A two-way JSON-RPC 2.0 peer with ordered delivery and backpressure
