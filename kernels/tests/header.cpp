// Runs lanecast.hpp against a runtime on the CPU. Takes the command, and a path for its files.

#include "manual.hpp"
#include "many_arrays.hpp"
#include "one_array.hpp"
#include "streams.hpp"
#include "tuning.hpp"

int main(int count, char** words) {
    assert(count == 3);
    const std::string command = words[1], path = words[2];
    every_plan_gives_the_unchunked_output_again_and_again();
    a_failure_in_any_call_is_thrown_and_leaves_nothing_behind();
    mistakes_are_named();
    a_function_may_ask_where_its_chunk_starts();
    only_a_safe_overlap_of_input_and_output_is_run(path);
    a_histogram_that_is_not_declared_is_refused(path);
    sampling_refuses_what_cutting_changes(path);
    outputs_are_compared_as_their_type_asks(path);
    chunks_may_share_scratch_memory_unless_they_are_concurrent();
    only_the_jobs_own_launches_are_blamed(path);
    a_decimated_output_may_have_any_length(path);
    every_kind_of_output_is_right_under_every_plan();
    a_sample_describes_each_array_and_leaves_the_outputs_alone(path);
    several_threads_stage_arrays_of_any_size_and_alignment();
    arrays_may_stay_on_the_gpu(path);
    a_mapped_file_is_never_registered(path);
    each_slot_is_set_up_once_for_each_size();
    mistakes_among_arrays_are_named(path);
    a_selection_may_come_in_any_order_but_must_be_the_same(path);
    a_source_of_any_length_reaches_the_sink_in_order();
    a_source_is_read_no_further_ahead_than_the_slots_hold();
    a_result_is_delivered_while_the_source_waits_for_it();
    what_fails_halfway_is_named_and_leaves_no_part_of_a_file(path);
    a_file_is_read_and_written_in_chunks(path);
    what_sampling_takes_from_a_source_reaches_the_sink(path);
    sampling_halves_the_chunk_from_what_fits_down_to_the_halo(path);
    work_that_depends_on_the_data_is_sampled_all_over_it(path);
    sampling_notices_a_wait_and_counts_scratch_memory(path);
    a_plan_file_is_read_as_people_save_it(path);
    a_tuned_plan_runs_its_own_job_and_no_other(command, path);
    a_plan_and_its_neighbours_are_tried_on_the_real_function();
    the_manuals_examples_give_their_sums(command);
    assert(fake::holds_nothing());
    std::cout << "lanecast.hpp passed\n";
}
