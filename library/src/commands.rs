//! Each command has a module, which defines its request and its result.

pub(crate) mod calibrate;
pub(crate) mod compare;
pub(crate) mod explain;
pub(crate) mod import;
pub(crate) mod measure;
pub(crate) mod offload;
pub(crate) mod reference;
pub(crate) mod simulate;
pub(crate) mod tune;
pub(crate) mod validate;
pub(crate) mod whatif;
