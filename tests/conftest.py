import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# The quick tier: whole files, or single tests as FILE::NAME.
QUICK = {
    *("test_analysis", "test_claims", "test_data", "test_findings", "test_machine"),
    *("test_advice_is_true", "test_decisions"),
    *("test_readers", "test_statistics", "test_suite_input", "test_systems", "test_workflow"),
    *("test_declaring", "test_files", "test_layers", "test_vector"),
    "test_docs::test_every_link_leads_somewhere",
    "test_docs::test_every_key_setting_suite_column_command_and_option_is_documented",
    "test_docs::test_the_architecture_page_names_what_exists",
    "test_docs::test_the_table_of_ops_is_the_records",
    "test_cli::test_a_file_in_format_1_opens_whole",
    "test_fooling::test_state_that_goes_wrong_shows_whenever_it_does",
    "test_plan::test_each_operand_gets_its_own_values",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if QUICK & {item.path.stem, f"{item.path.stem}::{item.originalname}"}:
            item.add_marker(pytest.mark.quick)
