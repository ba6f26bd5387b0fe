from qrun.runner.cli import main

main()
