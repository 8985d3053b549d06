"""Loading and validation of `leitai.toml`."""

import pytest

from leitai.config.file import load_config
from leitai.core.errors import ConfigError

VALID_CONFIG = (
    '[providers.lab]\nbase_url = "http://127.0.0.1:1/v1"\n[models."通义"]\nprovider = "lab"\n'
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            VALID_CONFIG + "temprature = 1",
            "models.通义.temprature: there is no such setting. Did you mean 'temperature'?",
        ),
        (VALID_CONFIG + "temperature = 'warm'", "models.通义.temperature: found 'warm'"),
        (VALID_CONFIG + "[models.b]", "models.b.provider: this setting is required"),
        (
            VALID_CONFIG + "[models.b]\nprovider = 'labs'",
            "there is no [providers.labs]. Did you mean 'lab'?",
        ),
        (VALID_CONFIG + "[models.gpt-4.1]\nprovider = 'lab'", 'needs quotes: [models."gpt-4.1"]'),
        (
            VALID_CONFIG + "[arenas.law]\nmodels = ['x']",
            "arenas.law.models: there is no [models.x]",
        ),
        (
            VALID_CONFIG + "access = 'public'",
            "models.通义.access: there is no such setting. It belongs at the top",
        ),
        (VALID_CONFIG + "api_key = 'sk-secret'", "models.通义.api_key: there is no such setting"),
        ("access = 'open'", "access: found 'open'. Input should be 'local', 'invite' or 'public'"),
        ("access = “local”", "line 1"),
    ],
)
def test_error_names_the_setting_and_the_fix(tmp_path, text, message):
    path = tmp_path / "leitai.toml"
    path.write_text(text, encoding="utf-8")
    with pytest.raises(ConfigError) as error:
        load_config(path)
    assert message in str(error.value) and "sk-secret" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("temprature = 1", "setting_unknown"),
        ("[arenas.law]\nmodels = ['x']", "config_table_not_declared"),
        ("[schedules.daily]\njudge = 'rules'\nevery = 'day'", "invalid_schedule_interval"),
        ("temperature = -1\ntop_p = 2", "multiple_invalid_settings"),
    ],
)
def test_error_keeps_its_code_under_the_file_location(tmp_path, text, code):
    path = tmp_path / "leitai.toml"
    path.write_text(VALID_CONFIG + text, encoding="utf-8")
    with pytest.raises(ConfigError) as error:
        load_config(path)
    assert error.value.code == code
    assert error.value.params["location"].startswith(str(path))


def test_bom_and_crlf_are_accepted_but_utf16_is_rejected(tmp_path):
    unix_path, windows_path = tmp_path / "clean.toml", tmp_path / "windows.toml"
    unix_path.write_text(VALID_CONFIG, encoding="utf-8")
    windows_path.write_text(VALID_CONFIG, encoding="utf-8-sig", newline="\r\n")
    assert load_config(windows_path) == load_config(unix_path)
    windows_path.write_text(VALID_CONFIG, encoding="utf-16")
    with pytest.raises(ConfigError, match="UTF-8"):
        load_config(windows_path)


def test_init_writes_a_valid_file_and_never_overwrites(tmp_path, run_cli):
    run_cli("init")
    assert len(load_config(tmp_path / "leitai.toml").models) == 2
    assert "already exists" in run_cli("init", status=2).stderr
