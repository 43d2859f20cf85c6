//! What every Hadoop client needs: configuration files and RPC.
