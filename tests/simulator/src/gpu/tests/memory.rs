use super::*;
use crate::gpu::wave::JUNK;
use Processor::*;

#[test]
fn each_lane_moves_its_own_words() {
    let mut bench = Bench::new(Gfx90a);
    bench.buffer.write(DATA, &Vec::from_iter(0..512));
    bench.run("v_lshlrev_b32 v1, 4, v0; global_load_dwordx4 v[2:5], v1, s[4:5] offset:16");
    assert_eq!(bench.lane(2, 63), [256, 257, 258, 259]);
    bench.run("s_mov_b64 exec, 2; global_store_dwordx3 v1, v[2:4], s[4:5] offset:-12");
    assert_eq!(bench.buffer.read(DATA), [0, 8, 9, 10, 4]);
    bench.run("s_load_dwordx2 s[10:11], s[4:5], 0x8");
    assert_eq!(bench.wave.scalars[10..12], [9, 10]);
}

#[test]
fn small_values_are_extended_or_put_in_a_half() {
    for (instruction, expected) in [
        ("global_load_ubyte", 0x82),
        ("global_load_sbyte", 0xffff_ff82),
        ("global_load_u16", 0x8382),
        ("global_load_i16", 0xffff_8382),
        ("global_load_short_d16_hi", 0x8382_a5a5),
        ("global_load_d16_hi_u8", 0x0082_a5a5),
        ("global_load_sbyte_d16", 0xa5a5_ff82),
    ] {
        let mut bench = Bench::new(Gfx906);
        bench.buffer.write(DATA, &[0x8483_8281]);
        bench.run(&format!("{instruction} v1, v0, s[4:5]"));
        assert_eq!(bench.lane(1, 1), [expected], "{instruction}");
    }
    let mut bench = Bench::new(Gfx906);
    bench.run("v_lshlrev_b32 v1, 16, v0; global_store_byte_d16_hi v0, v1, s[4:5]");
    assert_eq!(
        (bench.buffer.read(DATA), bench.lane(1, 1)),
        ([0x0302_0100], [1 << 16])
    );
}

#[test]
fn a_pair_of_lds_addresses_counts_elements() {
    let mut bench = Bench::new(Gfx1100);
    bench.run("v_mov_b32 v1, 8; v_mov_b32 v2, 5; v_mov_b32 v3, 6");
    bench.run("ds_store_2addr_b32 v1, v2, v3 offset0:1 offset1:3; ds_load_b96 v[4:6], v1 offset:4");
    assert_eq!(bench.lane(4, 0), [5, JUNK, 6]);
    bench.run("ds_read2_b32 v[1:2], v1 offset0:3 offset1:1");
    assert_eq!(bench.lane(1, 31), [6, 5]);
}

#[test]
fn all_ways_to_the_stack_meet() {
    let mut bench = Bench::new(Gfx90a);
    // This stack pointer is 8 bytes for each of 64 lanes.
    bench.run("s_movk_i32 s32, 0x200; buffer_store_dword v0, off, s[0:3], s32 offset:4");
    bench.run("s_mov_b32 s33, 12; scratch_load_dword v1, off, s33");
    bench.run("v_mov_b32 v4, 11; buffer_load_ushort v2, v4, s[0:3], 0 offen");
    bench.run("s_mov_b64 s[10:11], src_private_base; v_mov_b32 v5, s11");
    bench.run("flat_load_dword v3, v[4:5] offset:1");
    assert_eq!(bench.lane(1, 9), [9, 0x09a5, 9]);
}

#[test]
fn the_lanes_of_a_flat_access_may_go_to_different_spaces() {
    let mut bench = Bench::new(Gfx90a);
    bench.buffer.write(DATA, &[77]);
    bench.run("v_mov_b32 v2, 0; v_mov_b32 v1, 55; ds_write_b32 v2, v1");
    bench.run(
        "v_pk_mov_b32 v[2:3], s[4:5], s[4:5] op_sel:[0,1]; s_mov_b64 s[10:11], src_shared_base",
    );
    bench.run("v_writelane_b32 v2, s10, 1; v_writelane_b32 v3, s11, 1; flat_load_dword v2, v[2:3]");
    assert_eq!(bench.wave.vectors[2][..3], [77, 55, 77]);
}

#[test]
fn an_access_out_of_bounds_is_an_error() {
    let mut bench = Bench::new(Gfx90a);
    assert_eq!(
        bench.error("ds_read_b32 v1, v0 offset:958"),
        "LDS overflow: 4 bytes at offset 1021, of 1024"
    );
    assert_eq!(
        bench.error("scratch_store_short v0, v0, off"),
        "stack overflow: 2 bytes at offset 63, of 64"
    );
    assert_eq!(
        bench.error("global_load_ubyte v1, v0, s[4:5] offset:8129"),
        "memory fault at 0x7f0000003000: nothing is there"
    );
    assert_eq!(
        bench.error("global_store_short v0, v0, s[4:5] offset:8128"),
        "2 bytes at 0x7f0000002fff cross the end of a buffer"
    );
    assert!(
        bench
            .error("buffer_load_dword v1, off, s[4:7], 0")
            .contains("resource")
    );
    assert!(
        bench
            .error("global_atomic_add v0, v0, s[4:5]")
            .contains("not aligned")
    );
    bench.run("s_mov_b64 exec, 0; ds_read_b32 v1, v0 offset:5000");
}

#[test]
fn atomic_operations_take_the_lanes_in_turn() {
    let mut bench = Bench::new(Gfx90a);
    bench.run("v_mov_b32 v1, 0; global_atomic_add v2, v1, v0, s[4:5] glc");
    assert_eq!(
        (bench.lane(2, 4), bench.buffer.read(DATA)),
        ([6], [63 * 64 / 2])
    );

    bench.run("v_mov_b32 v2, 9; v_mov_b32 v3, 0");
    bench.run("global_atomic_cmpswap v4, v1, v[2:3], s[4:5] offset:4 glc");
    assert_eq!(bench.wave.vectors[4][..2], [0, 9]);

    // Junk is negative, so the signed maximum replaces it.
    bench.run("ds_max_i64 v1, v[2:3]; ds_add_rtn_u64 v[4:5], v1, v[2:3]");
    assert_eq!(bench.lane(4, 2), [27, 0]);
}
