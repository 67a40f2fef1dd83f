from ultracat.cli import main

main()
