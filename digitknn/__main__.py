from digitknn.cli import main

main()
