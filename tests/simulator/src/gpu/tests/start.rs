use super::*;
use crate::gpu::wave::JUNK;
use Processor::*;

#[test]
fn work_item_ids_are_packed_only_where_the_processor_does_so() {
    for processor in Processor::ALL {
        let mut launch = Launch::new(processor, 1);
        (launch.grid, launch.group) = ([2, 3, 2], [2, 3, 2]);
        launch.resources2 |= 2 << 11;
        // The last lane's store is the one that stays.
        let program = "v_mov_b32 v3, 0; global_store_dwordx3 v3, v[0:2], s[0:1]; s_endpgm";
        let expected = match processor {
            Gfx906 | Gfx908 | Gfx1030 => [1, 2, 1],
            Gfx90a | Gfx942 | Gfx1100 => [1 | 2 << 10 | 1 << 20, JUNK, JUNK],
        };
        assert_eq!(
            launch.start(program).finish().read(DATA),
            expected,
            "{processor}"
        );
    }
}

#[test]
fn every_work_item_of_a_ragged_grid_runs_once() {
    let launch = Launch {
        grid: [1000, 1, 1],
        group: [7, 1, 1],
        ..Launch::new(Gfx90a, 1)
    };
    let buffer = launch
        .start(
            "v_mad_u32_u24 v0, s2, 7, v0; v_lshlrev_b32 v0, 2, v0; v_mov_b32 v1, 1
             global_atomic_add v0, v1, s[0:1]; s_endpgm",
        )
        .finish();
    assert_eq!(buffer.read::<1000>(DATA), [1; 1000]);
    assert_eq!(buffer.read(DATA + 4000), [0]);
}

#[test]
fn preloaded_arguments_follow_the_other_user_registers() {
    let mut launch = Launch::new(Gfx942, 1);
    launch.resources2 = 4 << 1 | 1 << 7;
    launch.properties |= 2 << 16 | 1 << 23;
    let program = "s_trap 2;".repeat(64)
        + "v_mov_b32 v1, 0; v_mov_b32 v2, s2; v_mov_b32 v3, s3; v_mov_b32 v4, s4; v_mov_b32 v5, s5
           global_store_dwordx4 v1, v[2:5], s[0:1]; s_endpgm";
    let buffer = launch
        .try_start(&program, &[10, 11, 12, 13])
        .unwrap()
        .finish();
    assert_eq!(buffer.read(DATA), [11, 12, 0, JUNK]);
}

#[test]
fn a_group_that_no_gpu_could_run_is_refused() {
    for group in [[0, 1, 1], [1025, 1, 1]] {
        let launch = Launch {
            group,
            ..Launch::new(Gfx90a, 1)
        };
        let fault = launch.try_start("s_endpgm", &[]).err().unwrap();
        assert!(fault.to_string().contains("a group cannot have the size"));
    }
}

#[test]
fn a_fault_names_the_instruction_and_the_function() {
    let mut running = Launch::new(Gfx90a, 1).start("v_mov_b32 v15, 0; v_mov_b32 v16, 0");
    assert_eq!(
        running.settle().unwrap_err().to_string(),
        "`v_mov_b32 v16, 0` failed: the kernel's descriptor does not provide this register
  in wave 0 of group 0, at kernel+4"
    );
}
