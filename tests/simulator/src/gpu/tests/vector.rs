use super::*;
use crate::gpu::wave::{JUNK, VCC, join};
use Processor::*;

/// Runs each instruction with its values in `v1` and `v2`, and checks `v4`.
#[track_caller]
fn check(processor: Processor, cases: &[(&str, [u32; 2], u32)]) {
    for &(text, [a, b], expected) in cases {
        let mut bench = Bench::new(processor);
        bench.run(&format!(
            "v_mov_b32 v1, {a:#x}; v_mov_b32 v2, {b:#x}; {text}"
        ));
        let [result] = bench.lane(4, bench.wave.lane_count - 1);
        assert!(
            result == expected,
            "{text} gives {result:#x}, not {expected:#x}"
        );
    }
}

const MINUS_ONE: u32 = u32::MAX;

#[test]
fn integers() {
    check(
        Gfx90a,
        &[
            ("v_subrev_u32_e32 v4, v1, v2", [3, 1], 0xffff_fffe),
            ("v_sub_u32_e64 v4, v1, v2 clamp", [1, 3], 0),
            ("v_xad_u32 v4, v1, v2, 1", [6, 3], 6),
            ("v_mul_hi_u32 v4, v1, v2", [MINUS_ONE, 2], 1),
            ("v_mul_hi_i32 v4, v1, v2", [MINUS_ONE, 2], MINUS_ONE),
            ("v_mul_u32_u24_e32 v4, v1, v2", [0x100_0003, 2], 6),
            ("v_mad_i32_i24 v4, v1, v2, 1", [0xff_ffff, 2], MINUS_ONE),
            ("v_med3_i32 v4, v1, v2, 9", [5, MINUS_ONE], 5),
            ("v_max_u32_e32 v4, v1, v2", [5, MINUS_ONE], MINUS_ONE),
            ("v_lshlrev_b32_e32 v4, v1, v2", [33, 3], 6),
            ("v_ashrrev_i32_e32 v4, v1, v2", [31, 1 << 31], MINUS_ONE),
            ("v_ashrrev_i16_e32 v4, v1, v2", [8, 0x8000], 0xff80),
            ("v_add_lshl_u32 v4, v1, v2, 4", [1, 2], 0x30),
            (
                "v_alignbit_b32 v4, v1, v2, 8",
                [0x1122_3344, 0x5566_7788],
                0x4455_6677,
            ),
            ("v_bfe_u32 v4, v1, 4, v2", [0xabcd, 8], 0xbc),
            ("v_bfe_i32 v4, v1, 4, v2", [0xabcd, 8], 0xffff_ffbc),
            ("v_bfe_i32 v4, v1, 4, v2", [0xabcd, 32], 0),
            ("v_bfi_b32 v4, 0xff, v1, v2", [0x1111, 0x2222], 0x2211),
            ("v_ffbh_u32_e32 v4, v1", [0, 0], MINUS_ONE),
            ("v_ffbl_b32_e32 v4, v1", [8, 0], 3),
            (
                "v_perm_b32 v4, v1, v2, 0x7000c0d",
                [0x1122_3344, 0x5566_7788],
                0x1188_00ff,
            ),
            (
                "v_perm_b32 v4, v1, v2, 0xb0a0908",
                [0x8000_0000, 0x0000_8000],
                0xff00_00ff,
            ),
            (
                "v_mbcnt_lo_u32_b32 v4, -1, 0; v_mbcnt_hi_u32_b32 v4, -1, v4",
                [0, 0],
                63,
            ),
            (
                "v_accvgpr_write_b32 a4, v1; v_accvgpr_read_b32 v4, a4",
                [9, 0],
                9,
            ),
        ],
    );
    check(
        Gfx1100,
        &[
            ("v_minmax_i32 v4, v1, v2, 3", [1, 2], 3),
            ("v_maxmin_i32 v4, v1, v2, 3", [1, 2], 2),
        ],
    );
}

#[test]
fn floats() {
    let [one, two, three] = [1f32, 2.0, 3.0].map(f32::to_bits);
    let (nan, minus_zero) = (f32::NAN.to_bits(), 1 << 31);
    check(
        Gfx906,
        &[
            ("v_add_f32_e64 v4, -v1, |v2|", [one, three | 1 << 31], two),
            ("v_subrev_f32_e32 v4, v1, v2", [one, three], two),
            ("v_max_f32_e32 v4, v1, v2", [nan, two], two),
            ("v_min_f32_e32 v4, v1, v2", [0, minus_zero], minus_zero),
            // The square of 1 + 2^-23 is 1 + 2^-22 + 2^-46, and only a fused sum keeps the last
            // term.
            (
                "v_fma_f32 v4, v1, v1, -v2",
                [one + 1, one + 2],
                (127 - 46) << 23,
            ),
            ("v_mad_f32 v4, v1, v1, -v2", [one + 1, one + 2], 0),
            (
                "v_mov_b32 v4, 1.0; v_fmac_f32_e32 v4, v1, v2",
                [one, two],
                three,
            ),
            ("v_madmk_f32 v4, v1, 0x40000000, v2", [one, one], three),
            ("v_div_fixup_f32 v4, 0, v2, v1", [one, three], 0x3eaa_aaab),
            ("v_cvt_u32_f32_e32 v4, -1.0", [0, 0], 0),
            ("v_cvt_i32_f32_e32 v4, v1", [0x7f80_0000, 0], 0x7fff_ffff),
            ("v_cvt_f32_ubyte1_e32 v4, v1", [0x0302, 0], three),
            ("v_cvt_f32_f16_e32 v4, v1", [0x4200, 0], three),
            // 2049 and 2051 are ties between halves, and go to the even neighbour.
            ("v_add_f16_e32 v4, 1.0, v1", [0x6800, 0], 0x6800),
            ("v_add_f16_e32 v4, 1.0, v1", [0x6801, 0], 0x6802),
            ("v_mul_f16_e64 v4, -v1, v2", [0x7bff, 0x4000], 0xfc00),
            // 3 * 683 is 2049, and the smallest denormal breaks that tie.
            ("v_fma_f16 v4, v1, v2, 1", [0x4200, 0x6156], 0xa5a5_6801),
            ("v_pack_b32_f16 v4, v1, v2", [0x3c00, 0x4000], 0x4000_3c00),
        ],
    );
}

#[test]
fn floats_of_8_bits() {
    check(
        Gfx942,
        &[
            (
                "v_cvt_f32_fp8_sdwa v4, v1 src0_sel:BYTE_1",
                [0x7f00, 0],
                240f32.to_bits(),
            ),
            ("v_cvt_f32_fp8_e32 v4, v1", [0x01, 0], (127 - 10) << 23),
            ("v_cvt_f32_bf8_e32 v4, v1", [0xff, 0], (-57344f32).to_bits()),
            (
                "v_cvt_pk_fp8_f32 v4, 1.0, v1",
                [256f32.to_bits(), 0],
                0xa5a5_8040,
            ),
            (
                "v_cvt_pk_bf8_f32 v4, -2.0, v1 op_sel:[0,0,1]",
                [1 << 31, 0],
                0x00c4_a5a5,
            ),
        ],
    );
}

#[test]
fn parts_of_registers() {
    let sdwa = |operation: &str, destination: &str, unused: &str| {
        format!(
            "{operation} dst_sel:{destination} dst_unused:UNUSED_{unused} \
             src0_sel:BYTE_1 src1_sel:WORD_1"
        )
    };
    let values = [0xff00, 0x3_0000];
    check(
        Gfx90a,
        &[
            (
                &sdwa("v_add_u32_sdwa v4, v1, v2", "DWORD", "PAD"),
                values,
                0x102,
            ),
            (
                &sdwa("v_add_u32_sdwa v4, sext(v1), v2", "DWORD", "PAD"),
                values,
                2,
            ),
            (
                &sdwa("v_add_u32_sdwa v4, v1, v2", "BYTE_1", "PAD"),
                values,
                0x200,
            ),
            (
                &sdwa("v_add_u32_sdwa v4, v1, v2", "WORD_1", "PRESERVE"),
                values,
                0x0102_a5a5,
            ),
            ("v_add_u16_e32 v4, v1, v2", [0xffff, 2], 1),
            ("v_mad_legacy_u16 v4, v1, v2, 1", [2, 3], 7),
            ("v_mad_u16 v4, v1, v2, 1", [2, 3], 0xa5a5_0007),
        ],
    );
    check(
        Gfx1100,
        &[
            ("v_add_nc_u16 v4, v1, v2", [0xffff, 2], 0xa5a5_0001),
            (
                "v_add_nc_u16 v4.h, v1.h, v2.l op_sel:[1,0,1]",
                [0x1_0000, 2],
                0x0003_a5a5,
            ),
        ],
    );
}

#[test]
fn packed_and_mixed() {
    // The halves are (1, 2) and (3, 4), from the low one.
    let halves = [0x4000_3c00, 0x4400_4200];
    check(
        Gfx90a,
        &[
            ("v_pk_add_f16 v4, v1, v2", halves, 0x4600_4400),
            (
                "v_pk_mul_f16 v4, v1, v2 op_sel:[1,0] op_sel_hi:[0,1]",
                halves,
                0x4400_4600,
            ),
            ("v_pk_add_f16 v4, v1, v2 neg_lo:[1,0]", halves, 0x4600_4000),
            (
                "v_pk_lshlrev_b16 v4, 8, v1 op_sel_hi:[0,1]",
                [0x0102_0304, 0],
                0x0200_0400,
            ),
            (
                "v_fma_mixhi_f16 v4, 2.0, v2, 0 op_sel:[0,1,0] op_sel_hi:[0,1,0]",
                halves,
                0x4800_a5a5,
            ),
        ],
    );
    let mut bench = Bench::new(Gfx90a);
    bench.run("v_mov_b32 v2, 1.0; v_mov_b32 v3, 2.0");
    bench.run("v_pk_mov_b32 v[2:3], v[2:3], v[2:3] op_sel:[1,0]");
    assert_eq!(bench.lane(2, 40), [2f32, 1.0].map(f32::to_bits));
    bench.run("v_pk_mul_f32 v[2:3], v[2:3], 4.0 op_sel_hi:[1,0]");
    assert_eq!(bench.lane(2, 40), [8f32, 4.0].map(f32::to_bits));
}

#[test]
fn values_of_64_bits() {
    for (text, expected) in [
        (
            "v_mad_u64_u32 v[2:3], s[10:11], -1, -1, 1",
            0xffff_fffe_0000_0002,
        ),
        ("v_mad_i64_i32 v[2:3], s[10:11], -1, 3, 1", -2i64 as u64),
        ("v_lshlrev_b64 v[2:3], 36, 3", 3 << 36),
        ("v_ashrrev_i64 v[2:3], 1, -4", -2i64 as u64),
        ("v_lshl_add_u64 v[2:3], 3, 2, s[4:5]", DATA + 12),
        ("v_add_f64 v[2:3], 0x40080000, -0.5", 2.5f64.to_bits()),
        ("v_ldexp_f64 v[2:3], 1.0, 32", 4_294_967_296f64.to_bits()),
        (
            "v_mov_b64_e32 v[2:3], 2.0; v_mul_f64 v[2:3], -v[2:3], v[2:3]",
            (-4f64).to_bits(),
        ),
    ] {
        let [low, high] = Bench::new(Gfx942).run(text).lane(2, 63);
        assert_eq!(join(low, high), expected, "{text}");
    }
}

#[test]
fn carries_pass_from_word_to_word_for_each_lane() {
    let mut bench = Bench::new(Gfx90a);
    bench.run("v_add_co_u32_e32 v2, vcc, 0xffffffd8, v0");
    assert_eq!(bench.wave.pair(VCC), u64::MAX << 40);
    bench.run("v_addc_co_u32_e32 v3, vcc, -1, 0, vcc");
    assert_eq!(
        [bench.lane(2, 39), bench.lane(2, 40)],
        [[MINUS_ONE; 2], [0; 2]]
    );
    assert_eq!(bench.wave.pair(VCC), u64::MAX << 40);
    bench.run("v_subbrev_co_u32_e32 v3, vcc, 50, v0, vcc");
    assert_eq!(
        (bench.lane(3, 52), bench.wave.pair(VCC)),
        ([1], (1 << 51) - 1)
    );
}

#[test]
fn inactive_lanes_keep_their_values_and_compare_as_false() {
    let mut bench = Bench::new(Gfx90a);
    bench.run("s_mov_b64 exec, 6; v_mov_b32 v1, 7; v_cmp_le_u32_e32 vcc, 0, v0");
    assert_eq!(bench.wave.vectors[1][..4], [JUNK, 7, 7, JUNK]);
    assert_eq!(bench.wave.pair(VCC), 6);
    bench.run(
        "v_readfirstlane_b32 s10, v0; v_writelane_b32 v1, s10, 63; v_readlane_b32 s11, v1, 63",
    );
    assert_eq!(bench.wave.scalars[10..12], [1, 1]);
}

#[test]
fn comparisons_know_signs_and_nans() {
    for (text, holds) in [
        ("v_cmp_lt_i16_e32 vcc, 0x8000, 1", true),
        ("v_cmp_lt_u64_e32 vcc, -1, 1", false),
        ("v_cmp_lg_f32_e32 vcc, 0x7fc00000, 1.0", false),
        ("v_cmp_neq_f32_e32 vcc, 0x7fc00000, 1.0", true),
        ("v_cmp_u_f32_e32 vcc, 1.0, 2.0", false),
        ("v_cmp_class_f32_e64 vcc, 0xff800000, 4", true),
        ("v_cmp_class_f32_e64 vcc, 1.0, 0x2ff", false),
    ] {
        let mask = Bench::new(Gfx90a).run(text).wave.pair(VCC);
        assert_eq!(mask, if holds { u64::MAX } else { 0 }, "{text}");
    }
}

#[test]
fn a_wave_of_32_has_masks_of_one_register() {
    let mut bench = Bench::new(Gfx1030);
    bench.run("v_cmp_gt_u32_e64 s10, 3, v0; v_cndmask_b32_e64 v1, 5, 6, s10");
    assert_eq!(bench.wave.scalars[10..12], [7, JUNK]);
    assert_eq!(bench.wave.vectors[1][2..4], [6, 5]);
    bench.run("v_cmpx_eq_u32_e32 1, v0");
    assert_eq!((bench.wave.exec(), bench.wave.scalars[VCC]), (2, JUNK));
}

#[test]
fn both_halves_of_a_dual_instruction_read_before_either_writes() {
    let mut bench = Bench::new(Gfx1100);
    bench.run("v_mov_b32 v1, 1; v_mov_b32 v2, 2; s_mov_b32 vcc_lo, 1");
    bench.run("v_dual_mov_b32 v1, v2 :: v_dual_cndmask_b32 v2, 9, v1");
    assert_eq!([bench.lane(1, 0), bench.lane(1, 1)], [[2, 1], [2, 9]]);
}

#[test]
fn a_backward_permute_reads_the_lane_that_is_named() {
    let mut bench = Bench::new(Gfx90a);
    bench.run("v_lshlrev_b32 v1, 2, v0; ds_bpermute_b32 v1, v1, v0 offset:8");
    assert_eq!(bench.wave.vectors[1][61..], [63, 0, 1]);
}
