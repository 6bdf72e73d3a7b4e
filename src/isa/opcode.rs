//! The first word of an instruction.

use strum::{Display, EnumCount, EnumIter, EnumMessage, EnumString};

/// `cp.async.bulk` is `Cp`; its other words are modifiers.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumCount, EnumIter, EnumMessage, EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub enum Opcode {
    /// Absolute value.
    Abs,
    /// The mask of the warp's active lanes.
    Activemask,
    /// Adds two values.
    Add,
    /// Adds with the carry flag.
    Addc,
    /// Allocates memory on the stack.
    Alloca,
    /// Bitwise and.
    And,
    /// Sets the eviction priority of a cache line.
    Applypriority,
    /// Changes memory atomically and returns the old value.
    Atom,
    /// A barrier that whole warps reach together.
    Bar,
    /// A barrier for threads of a block or a cluster.
    Barrier,
    /// Extracts a bit field.
    Bfe,
    /// Inserts a bit field.
    Bfi,
    /// Finds the highest bit that is not a sign bit.
    Bfind,
    /// Makes a mask of consecutive bits.
    Bmsk,
    /// Branches to a label.
    Bra,
    /// Reverses the order of the bits.
    Brev,
    /// Stops at a breakpoint.
    Brkpt,
    /// Branches to the label at an index of a list.
    Brx,
    /// Calls a function.
    Call,
    /// Cancels the launch of a cluster, to take over its work.
    Clusterlaunchcontrol,
    /// Counts the leading zero bits.
    Clz,
    /// 1 if the value is zero, else 0.
    Cnot,
    /// The second value with the sign of the first.
    Copysign,
    /// Approximate cosine.
    Cos,
    /// Copies between state spaces asynchronously.
    Cp,
    /// Makes a cache eviction policy.
    Createpolicy,
    /// Converts a value to another type.
    Cvt,
    /// Converts an address between a state space and the generic one.
    Cvta,
    /// Drops a cache line without writing it back.
    Discard,
    /// Divides.
    Div,
    /// Dot product of two halves and two bytes, plus an addend.
    Dp2a,
    /// Dot product of four bytes, plus an addend.
    Dp4a,
    /// Picks one lane of a set.
    Elect,
    /// Approximate power of two.
    Ex2,
    /// Ends the thread.
    Exit,
    /// Orders memory accesses.
    Fence,
    /// Multiplies and adds, with one rounding.
    Fma,
    /// Finds the n-th set bit.
    Fns,
    /// The rank of the block that owns a shared address.
    Getctarank,
    /// Signals or awaits dependent grids.
    Griddepcontrol,
    /// Tests whether a generic address lies in a state space.
    Isspacep,
    /// Tests whether a register holds a texture, sampler or surface.
    Istypep,
    /// Loads from memory.
    Ld,
    /// Loads matrix fragments from shared memory.
    Ldmatrix,
    /// Loads read-only data from an address that the warp shares.
    Ldu,
    /// Approximate binary logarithm.
    Lg2,
    /// Any bitwise function of three values, given as a truth table.
    Lop3,
    /// Multiplies and adds.
    Mad,
    /// Multiplies 24-bit integers and adds.
    Mad24,
    /// Multiplies and adds with the carry flag.
    Madc,
    /// Maps a shared address into another block of the cluster.
    Mapa,
    /// Finds the lanes that hold the same value.
    Match,
    /// The larger value.
    Max,
    /// Works on a barrier object in shared memory.
    Mbarrier,
    /// Orders memory accesses.
    Membar,
    /// The smaller value.
    Min,
    /// Multiplies and accumulates matrices across a warp.
    Mma,
    /// Copies a value or an address, or packs or unpacks a vector.
    Mov,
    /// Transposes a matrix across a warp.
    Movmatrix,
    /// Multiplies.
    Mul,
    /// Multiplies 24-bit integers.
    Mul24,
    /// Accesses all the memories behind a multimem address.
    Multimem,
    /// Suspends the thread for a while.
    Nanosleep,
    /// Negates.
    Neg,
    /// Bitwise not.
    Not,
    /// Bitwise or.
    Or,
    /// Signals a performance monitor event.
    Pmevent,
    /// Counts the set bits.
    Popc,
    /// Brings a line into a cache.
    Prefetch,
    /// Brings a line into the uniform cache.
    Prefetchu,
    /// Picks four bytes out of two registers.
    Prmt,
    /// Reciprocal.
    Rcp,
    /// Changes memory atomically, with no result.
    Red,
    /// Reduces a value across lanes.
    Redux,
    /// Remainder of an integer division.
    Rem,
    /// Returns from the function.
    Ret,
    /// Approximate reciprocal of the square root.
    Rsqrt,
    /// Adds an absolute difference.
    Sad,
    /// Picks one of two values by a predicate.
    Selp,
    /// Compares, and writes the outcome as a number.
    Set,
    /// Changes the number of registers that the warp owns.
    Setmaxnreg,
    /// Compares, and writes the outcome to a predicate.
    Setp,
    /// Shifts a pair of registers as one.
    Shf,
    /// Reads a register of another lane.
    Shfl,
    /// Shifts left.
    Shl,
    /// Shifts right.
    Shr,
    /// Approximate sine.
    Sin,
    /// Picks one of two values by the sign of a third.
    Slct,
    /// Square root.
    Sqrt,
    /// Stores to memory.
    St,
    /// Sets the stack pointer.
    Stackrestore,
    /// Reads the stack pointer.
    Stacksave,
    /// Stores matrix fragments to shared memory.
    Stmatrix,
    /// Subtracts.
    Sub,
    /// Subtracts with the borrow flag.
    Subc,
    /// Loads from a surface.
    Suld,
    /// Reads an attribute of a surface.
    Suq,
    /// Changes a surface atomically.
    Sured,
    /// Stores to a surface.
    Sust,
    /// Extends the low bits with their sign or with zeros.
    Szext,
    /// Approximate hyperbolic tangent.
    Tanh,
    /// Works with fifth-generation tensor cores and their memory.
    Tcgen05,
    /// Changes or publishes a tensor map.
    Tensormap,
    /// Tests the class of a floating-point value.
    Testp,
    /// Fetches from a texture.
    Tex,
    /// Fetches one component of four neighbouring texels.
    Tld4,
    /// Aborts the kernel.
    Trap,
    /// Reads an attribute of a texture or sampler.
    Txq,
    /// Absolute difference of selected bytes, halves or words.
    Vabsdiff,
    /// Absolute difference of two pairs of halves.
    Vabsdiff2,
    /// Absolute difference of four pairs of bytes.
    Vabsdiff4,
    /// Adds selected bytes, halves or words.
    Vadd,
    /// Adds two pairs of halves.
    Vadd2,
    /// Adds four pairs of bytes.
    Vadd4,
    /// Averages two pairs of halves.
    Vavrg2,
    /// Averages four pairs of bytes.
    Vavrg4,
    /// Multiplies and adds selected bytes, halves or words.
    Vmad,
    /// Maximum of selected bytes, halves or words.
    Vmax,
    /// Maximum of two pairs of halves.
    Vmax2,
    /// Maximum of four pairs of bytes.
    Vmax4,
    /// Minimum of selected bytes, halves or words.
    Vmin,
    /// Minimum of two pairs of halves.
    Vmin2,
    /// Minimum of four pairs of bytes.
    Vmin4,
    /// Combines a predicate across lanes.
    Vote,
    /// Compares selected bytes, halves or words.
    Vset,
    /// Compares two pairs of halves.
    Vset2,
    /// Compares four pairs of bytes.
    Vset4,
    /// Shifts left selected bytes, halves or words.
    Vshl,
    /// Shifts right selected bytes, halves or words.
    Vshr,
    /// Subtracts selected bytes, halves or words.
    Vsub,
    /// Subtracts two pairs of halves.
    Vsub2,
    /// Subtracts four pairs of bytes.
    Vsub4,
    /// Multiplies and accumulates matrices across four warps, asynchronously.
    Wgmma,
    /// Loads, stores or multiplies matrices across a warp.
    Wmma,
    /// Bitwise exclusive or.
    Xor,
    /// Not an instruction that we know.
    #[strum(disabled)]
    Unknown,
}

impl Opcode {
    /// What the instruction does, in one sentence.
    pub fn summary(self) -> &'static str {
        self.get_documentation().unwrap_or_default()
    }
}
