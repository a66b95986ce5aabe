"""A made-up shop's translation memory. It says sacola and cupom, which the model does not."""

MEMORY = [
    ("Your basket is empty.", "Sua sacola está vazia."),
    ("This product has been added to your basket.", "Este produto foi adicionado à sua sacola."),
    ("The product has been removed from your basket.", "O produto foi removido da sua sacola."),
    ("This voucher has expired.", "Este cupom expirou."),
    ("This voucher has been used.", "Este cupom foi usado."),
    ("The voucher is not valid for this order.", "O cupom não é válido para este pedido."),
    ("Enter a voucher code", "Digite um código de cupom"),
    ("Placed before", "Criado antes de"),
    (
        "Orders placed before this date are hidden.",
        "Pedidos criados antes desta data ficam ocultos.",
    ),
    ("Your order has been shipped.", "Seu pedido foi despachado."),
    ("Your order cannot be cancelled.", "Seu pedido não pode ser cancelado."),
    ("Show the first order", "Mostrar o primeiro pedido"),
    ("The minimum price of an offer", "O preço mínimo de uma promoção"),
    (
        "This offer is available to all customers.",
        "Esta promoção está disponível a todos os fregueses.",
    ),
    ("Delete selected products", "Excluir produtos selecionados"),
    ("Enable this offer", "Ativar esta promoção"),
    ("Add a product to the range", "Adicionar um produto à coleção"),
    ("The offer ends in 30 days.", "A promoção termina em 30 dias."),
    ("You can pay for your order with Visa.", "Você pode pagar seu pedido com Visa."),
    ("Products are sent from Lisboa within 2 days.", "Os produtos saem de Lisboa em até 2 dias."),
    ("The product is not in stock.", "O produto não está em estoque."),
    ("Create a new address", "Criar um novo endereço"),
    ("Start date of the offer", "Data de início da promoção"),
    ("The price must be greater than zero.", "O preço deve ser maior que zero."),
]
