//! Written by `tools/fit_registers`. See docs/registers.md.

use super::Model;

impl Model {
    /// The coefficients that ptxlint uses.
    #[rustfmt::skip]
    pub const FITTED: Self = Self {
        weights: [
            // Kepler, Maxwell, Volta, Ampere, Hopper
            [ 1.89,  1.81,  3.94,  3.97,  3.94], // Base
            [ 0.99,  1.03,  0.97,  0.97,  0.93], // Pressure
            [-0.53, -0.14, -0.36, -0.32, -0.33], // Recomputable
            [ 0.05,  0.16,  0.39,  0.27,  0.48], // Length
            [ 0.54,  0.44,  0.18, -0.03,  0.14], // Doubles
            [ 0.49,  0.58,  0.66,  0.97,  0.95], // NearLoads
            [ 0.17,  0.93,  0.65,  0.65,  1.14], // FarLoads
            [ 2.84,  2.28,  2.52,  1.17,  3.46], // Unrolling
            [ 0.99,  0.52,  0.93,  0.46,  0.74], // GlobalLoads
            [ 1.14,  1.04,  1.12,  1.02,  1.08], // Headroom
        ],
        scratch: [
             5.5, // IntegerDivision
             6.3, // LongProduct
             2.4, // Texture
            13.7, // Surface
             8.9, // LongDivision
             8.1, // FloatDivision
             4.1, // FloatRoot
            14.2, // DoubleDivision
            12.4, // DoubleRoot
             7.6, // DoubleReciprocal
            -0.7, // Call
            11.9, // OpaqueCall
        ],
    };
}
