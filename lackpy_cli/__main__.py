from lackpy_cli.cli.main import main

main()
