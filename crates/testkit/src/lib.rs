//! The simulated server, the real-engine front and drivers for DSH
