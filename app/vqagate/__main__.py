from vqagate.cli import main

main()
