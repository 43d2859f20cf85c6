//! An archive that an earlier release wrote. It is kept for ever, and never written again.
