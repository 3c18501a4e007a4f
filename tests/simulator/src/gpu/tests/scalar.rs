use super::*;

#[test]
fn results_and_scc_are_as_defined() {
    // `s10` starts as 7 and SCC as set.
    for (text, result, scc) in [
        ("s_add_u32 s10, -1, 2", 1, true),
        ("s_add_u32 s10, 1, 2", 3, false),
        ("s_addc_u32 s10, lit(0xffffffff), 0", 0, true),
        ("s_sub_u32 s10, 1, 2", u32::MAX, true),
        ("s_subb_u32 s10, 2, 1", 0, false),
        ("s_subb_u32 s10, 0, -1", 0, true),
        ("s_add_i32 s10, 0x7fffffff, 1", 1 << 31, true),
        ("s_add_i32 s10, -1, 2", 1, false),
        ("s_sub_i32 s10, 0x80000000, 1", 0x7fff_ffff, true),
        ("s_addk_i32 s10, 0xfff8", u32::MAX, false),
        ("s_mulk_i32 s10, 0xfffe", -14i32 as u32, true),
        ("s_movk_i32 s10, 0x8000", 0xffff_8000, true),
        ("s_mov_b32 s10, 0.5", 0x3f00_0000, true),
        ("s_mul_hi_u32 s10, -1, -1", 0xffff_fffe, true),
        ("s_mul_hi_i32 s10, -1, 5", u32::MAX, true),
        ("s_lshl2_add_u32 s10, 0x40000001, 1", 5, true),
        ("s_min_i32 s10, -1, 1", u32::MAX, true),
        ("s_min_u32 s10, -1, 1", 1, false),
        ("s_abs_i32 s10, -5", 5, true),
        ("s_andn2_b32 s10, 6, 3", 4, true),
        ("s_or_not1_b32 s10, 0, -1", 0, false),
        ("s_lshl_b32 s10, 2, 63", 0, false),
        ("s_lshr_b32 s10, -1, 28", 15, true),
        ("s_ashr_i32 s10, 0x80000000, 28", 0xffff_fff8, true),
        ("s_bfe_u32 s10, 0xabcd, 0x80004", 0xbc, true),
        ("s_bfe_i32 s10, 0xabcd, 0x80004", 0xffff_ffbc, true),
        ("s_bitset0_b32 s10, 1", 5, true),
        ("s_brev_b32 s10, 1", 1 << 31, true),
        ("s_bcnt1_i32_b64 s10, -1", 64, true),
        ("s_ff1_i32_b32 s10, 0", u32::MAX, true),
        ("s_flbit_i32_b32 s10, 1", 31, true),
        ("s_flbit_i32 s10, 0xffff0000", 16, true),
        (
            "s_pack_lh_b32_b16 s10, 0x11112222, 0x33334444",
            0x3333_2222,
            true,
        ),
        ("s_cselect_b32 s10, 1, 2", 1, true),
        ("s_cmp_lt_i32 1, -1", 7, false),
        ("s_cmp_ge_u32 1, -1", 7, false),
        ("s_cmpk_lt_i32 s10, 0xffff", 7, false),
        ("s_cmpk_lt_u32 s10, 0xffff", 7, true),
        ("s_bitcmp0_b32 s10, 2", 7, false),
    ] {
        let mut bench = Bench::new(Processor::Gfx90a);
        bench.run("s_mov_b32 s10, 7; s_cmp_eq_u32 0, 0").run(text);
        assert_eq!(
            (bench.wave.scalars[10], bench.wave.scc),
            (result, scc),
            "{text}"
        );
    }
}

#[test]
fn a_pair_extends_an_inline_constant_with_its_sign_and_a_literal_with_zeros() {
    for (text, result) in [
        ("s_mov_b64 s[10:11], -1", u64::MAX),
        ("s_mov_b64 s[10:11], 0xffffffff", 0xffff_ffff),
        ("s_mov_b64 s[10:11], 1.0", 0x3ff0 << 48),
        ("s_lshl_b64 s[10:11], 1, 63", 1 << 63),
        (
            "s_bfe_i64 s[10:11], 0x80000000, 0x200000",
            0xffff_ffff_8000_0000,
        ),
    ] {
        assert_eq!(
            Bench::new(Processor::Gfx90a).run(text).wave.pair(10),
            result,
            "{text}"
        );
    }
}

#[test]
fn saveexec_keeps_the_old_mask() {
    let mut bench = Bench::new(Processor::Gfx90a);
    bench.run("s_mov_b64 exec, 12; s_mov_b64 s[10:11], 6; s_andn2_saveexec_b64 s[10:11], s[10:11]");
    assert_eq!(
        (bench.wave.pair(10), bench.wave.exec(), bench.wave.scc),
        (12, 2, true)
    );
}

#[test]
fn jumps_count_words_from_the_next_instruction() {
    let mut bench = Bench::new(Processor::Gfx90a);
    bench.wave.pc = 100;
    assert_eq!(bench.run("s_branch 65534").wave.pc, 92);
    assert_eq!(bench.run("s_cbranch_execz 5").wave.pc, 92);
    assert_eq!(bench.run("s_cbranch_execnz 5").wave.pc, 112);
    bench.run("s_swappc_b64 s[4:5], s[4:5]");
    assert_eq!((bench.wave.pc, bench.wave.pair(4)), (DATA, 112));
}
