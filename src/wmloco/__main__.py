from wmloco.cli import main

main()
