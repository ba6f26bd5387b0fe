"""The processes that run the code under test. `service.py` lists what the parent may ask of one."""
