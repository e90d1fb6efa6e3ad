# For each kit: an intent, and a program that answers it (null where the kit cannot).
orders:
  pull up order 104: get_order(104)
  which orders have been cancelled?: list_orders("cancelled")
  details of customer 3: get_customer(3)
  how many orders are still pending?: len(list_orders("pending"))
  what's the status of order 107?: get_order(107)["status"]
  ids of the orders over 100: '[o["id"] for o in list_orders() if o["total"] > 100]'
  combined total of the shipped orders: sum(o["total"] for o in list_orders("shipped"))
  id of the biggest order by total: max(list_orders(), key=lambda o:o["total"])["id"]
  ids of pending orders with no coupon: '[o["id"] for o in list_orders("pending") if not o["coupon"]]'
  number of orders per status, as a dict: '{"pending": 3, "shipped": 3, "cancelled": 1}'
  average total of all orders: sum(o["total"] for o in list_orders()) / 7
  phone number of the customer who placed order 105: get_customer(4)["phone"]
  which country does order 102 go to, going by its customer?: get_customer(2)["country"]
  names of the customers with a pending order: '[get_customer(n)["name"] for n in (1, 4, 2)]'
  ids of the orders that have no line items: '[103, 104, 106]'
  total quantity of items in order 105: "7"
  refund order 103: null
  will it rain in Bergen tomorrow?: null
desk:
  cancel order 106: cancel_order(106)
  put the note "call before delivery" on order 101, then cancel it: add_note(101, "call before delivery"), cancel_order(101)
  cancel all pending orders under 50: cancel_order(101), cancel_order(106)
  add the note "wrap it" to every gift order: add_note(102, "wrap it"), add_note(105, "wrap it")
  email the invoice for order 102 to accounting: null
  delete customer 2: null
products:
  look for products with steel in the name: find_products("steel")
  names of the products that are out of stock: '["Bread knife", "Steel rake"]'
  what does the cheapest garden product cost?: "24.5"
  skus of products tagged sale: '["K-1", "G-1"]'
  restock every product that has 0 stock with 25 units: restock("K-2", 25), restock("G-2", 25)
  halve the price of O-1: null
exchange_rate:
  what is 200 euros in GBP?: "160"
  play some jazz: null
read_file,find_files:
  show me notes/monday.txt: read_file("notes/monday.txt")
  list every yaml file under this folder, at any depth: find_files("**/*.yaml")
  how many words are in notes/monday.txt?: len(read_file("notes/monday.txt").split())
  what is the currency in config.json?: '"EUR"'
  first line of notes/tuesday.txt: '"URGENT: reorder rakes"'
  which .txt files in notes have URGENT in them?: '["notes/tuesday.txt"]'
read_file,find_files,write_file,edit_file:
  replace "EUR" with "NOK" in config.json: edit_file("config.json", "EUR", "NOK")
  create a file hello.txt saying "hi there": write_file("hello.txt", "hi there")
  make a backup of config.json called config.bak: write_file("config.bak", read_file("config.json"))
