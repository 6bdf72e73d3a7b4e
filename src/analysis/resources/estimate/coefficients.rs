//! Written by `tools/fit_registers`. See docs/registers.md.

use super::Model;

impl Model {
    /// The coefficients that ptxlint uses.
    #[rustfmt::skip]
    pub const FITTED: Self = Self {
        weights: [
            // Kepler, Maxwell, Volta, Ampere, Hopper
            [ 1.91,  1.76,  3.98,  4.03,  3.86], // Base
            [ 0.97,  1.01,  0.94,  0.95,  0.93], // Pressure
            [-0.48, -0.17, -0.33, -0.33, -0.35], // Recomputable
            [ 0.08,  0.26,  0.41,  0.35,  0.46], // Length
            [ 0.54,  0.45,  0.18, -0.06,  0.07], // Doubles
            [ 0.56,  0.76,  0.75,  0.92,  0.88], // NearLoads
            [ 0.18,  0.88,  0.62,  0.68,  1.16], // FarLoads
            [ 2.55,  1.46,  2.37,  0.79,  3.59], // Unrolling
            [ 0.91,  0.41,  0.94,  0.46,  0.90], // GlobalLoads
            [ 1.15,  1.04,  1.11,  1.03,  1.05], // Headroom
            [ 0.00,  0.01,  0.00,  0.00,  0.00], // Excess
        ],
        scratch: [
             5.4, // IntegerDivision
             6.1, // LongProduct
             2.8, // Texture
            14.5, // Surface
             9.0, // LongDivision
             8.0, // FloatDivision
             4.1, // FloatRoot
            15.1, // DoubleDivision
            12.4, // DoubleRoot
             7.8, // DoubleReciprocal
            -0.5, // Call
            12.5, // OpaqueCall
        ],
    };
}
