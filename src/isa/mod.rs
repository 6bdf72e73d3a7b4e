//! Facts about PTX.

mod device;
mod modifier;
mod opcode;
mod operation;
mod space;
mod special;
mod target;
mod types;

pub use device::Device;
pub use modifier::Modifier;
pub use opcode::Opcode;
pub use operation::Operation;
pub use space::Space;
pub use special::{Axis, SpecialRegister};
pub use target::{Target, TargetSuffix, Version};
pub use types::Type;
pub mod tooling;
