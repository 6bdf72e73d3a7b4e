//! What the fitting tool reads of the register model.
